"""Reads what the chart renders."""

import yaml


def objects(text):
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def pod_of(text, container="controller"):
    pods = (manifest["spec"]["template"]["spec"] for manifest in objects(text) if manifest["kind"] == "Deployment")
    return next(pod for pod in pods if pod["containers"][0]["name"] == container)
