"""Reads brokers and schema registries."""
