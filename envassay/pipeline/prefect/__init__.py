"""The Prefect flow, its server, and the workers and clusters that it runs on."""
