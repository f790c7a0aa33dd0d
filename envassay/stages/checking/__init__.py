"""The stages that probe an environment before anything is trained."""
