"""The stages that turn a project into a scene."""
