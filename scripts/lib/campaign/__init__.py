"""The parts of scripts/checks/fault-campaign.py."""
