"""Reads and writes manifests, as kubectl would, and says on which line each fault is.

`sources` finds the files behind `-f`, and refuses those that Helm or Kustomize would change (`unrendered`).
`json_stream` and `yaml_stream` parse them into `Document`s, one object at a time, so that a broken one hides no other.
`resources` validates documents against the models in `crds`; the controller reads its own objects that way too.
`definitions` derives our CRDs from the same models, and `writer` prints YAML.
"""
