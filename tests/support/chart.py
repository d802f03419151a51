"""Reads what the chart renders."""

import yaml


def objects(text):
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def pod_of(text):
    workload = next(each for each in objects(text) if each["kind"] == "Deployment")
    return workload["spec"]["template"]["spec"]
