"""Parsers for the text inside fields, and the messages for what they refuse."""
