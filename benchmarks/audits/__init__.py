"""Audits of public environments, and the direct experiments that confirm their findings."""
