"""The Submission resource as pydantic models, from which the CRD and its reference are made."""
