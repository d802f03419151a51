"""What users write: the resource models, their validation, manifest reading and the generated CRDs."""
