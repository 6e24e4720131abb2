"""gRPC stubs for the kubelet's APIs, generated from protos/, and the channel that reaches them."""
