"""Replay at the model's boundary: tool calls are answered before they reach the agent."""

from miner.runner.proxy.model_proxy import ModelProxy

__all__ = ["ModelProxy"]
