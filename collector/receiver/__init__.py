"""OTLP over gRPC and HTTP. Both transports hand each request to one function."""
