"""The public API as pydantic models, from which the CRD, the chart's schema and the references are made."""
