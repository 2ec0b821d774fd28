"""Turns ROCm's headers into the API descriptions of metadata/."""
