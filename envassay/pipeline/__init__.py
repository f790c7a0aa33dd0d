"""The stage graph, its Prefect flow, review and release."""
