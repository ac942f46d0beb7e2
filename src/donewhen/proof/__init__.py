"""Takes audits, and decides whether a pass proves anything. Start with audit.py and trials/base.py."""
