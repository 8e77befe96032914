"""FEC, link profiles and reliability arithmetic."""
