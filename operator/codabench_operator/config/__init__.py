"""The chart's values as pydantic models, from which its schema and its reference are made."""
