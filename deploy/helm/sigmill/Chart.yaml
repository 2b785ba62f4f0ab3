apiVersion: v2
name: sigmill
description: Batch signing with ML-DSA (FIPS 204) over gRPC
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
