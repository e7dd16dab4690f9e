"""The public API as pydantic models: the CRD, the chart's schema and both references come from them."""
