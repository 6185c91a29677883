apiVersion: v2
name: spool
description: A durable runtime for LLM agents, on NATS JetStream
version: 0.1.0
# Pods with a user namespace and an unmasked /proc, which the sandbox needs, are on by default from here.
kubeVersion: ">=1.33.0-0"
