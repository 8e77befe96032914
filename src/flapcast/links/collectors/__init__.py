"""Telling a sick collector from a sick link. What is found here becomes `data_warnings`."""
