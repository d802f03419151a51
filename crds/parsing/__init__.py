"""Parses the text inside fields, and words the messages for what is refused."""
