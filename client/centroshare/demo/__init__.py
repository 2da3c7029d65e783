"""The whole exchange on real data, on a deployment that lasts as long as the demo."""
