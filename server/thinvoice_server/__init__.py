"""Recognition from packets: acoustic models, language, search and the gRPC service."""
