"""Builds a release from one commit, and publishes it if asked. docs/contributing/publishing.md is the manual.

`command` checks everything, then builds everything, and only then publishes. `plan` names the parts, `checkout` asks
git, `files` and `image` build, and `publish` pushes. They run other programs through `programs`.
"""
