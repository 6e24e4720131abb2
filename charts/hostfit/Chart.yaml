# Generated from manifests/ by `make generate`. Do not edit.
apiVersion: v2
name: hostfit
description: Gives pods the hardware on a node without privileged, and puts them only where it fits.
version: 0.1.0
appVersion: 0.1.0
