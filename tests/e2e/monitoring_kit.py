"""Reading what hostfit's pods export."""

from prometheus_client.parser import text_string_to_metric_families

from tests.lab.install import NAMESPACE


def scrape(lab, pod):
    text = lab.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods/{pod['metadata']['name']}:8080/proxy/metrics")
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(samples, name, **labels):
    """The sum of the matching series, or None if there is none."""
    found = [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]
    return sum(found) if found else None
