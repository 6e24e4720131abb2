"""Delivers devices through the Container Device Interface, where the device plugin API alone cannot."""
