apiVersion: v2
name: quorate
description: Kubernetes control planes run as Temporal workflows
type: application
version: 0.1.0
appVersion: 0.1.0
