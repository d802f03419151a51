"""Parses the text inside fields, and words the messages for what is refused.

Cron lines, durations and usage annotations are parsed once, when an object is read, and as Agones and Go parse them.
`problems` turns pydantic's errors into advice for someone who is looking at YAML. `nesting` and `text` keep input from
outside from exhausting the stack or forging a line of output.
"""
