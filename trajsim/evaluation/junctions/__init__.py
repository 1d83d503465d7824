"""Flows, saturation, delays and queues at junctions, and journey times along routes."""
