apiVersion: v2
name: fleetscale
description: A Kubernetes autoscaler for game-server fleets that says what it will do, and why
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
