"""Drafts, revises and attests an asset package."""
