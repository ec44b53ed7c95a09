"""The agent's tools. The customer is invented, and a line in refunds.log stands for a real refund."""

from pathlib import Path
from typing import Any

REFUNDS = Path(__file__).with_name("refunds.log")
TICKETS = {
    "T-1041": {"customer": "ana@example.org", "play": "Macbeth", "price": 38},
    "T-2208": {"customer": "ana@example.org", "play": "Hamlet", "price": 54},
}


def list_tickets(customer: str) -> list[dict[str, Any]]:
    """List a customer's tickets."""
    return [{"ticket_id": key, **ticket} for key, ticket in TICKETS.items() if ticket["customer"] == customer]


def cancel_ticket(ticket_id: str) -> dict[str, Any]:
    """Cancel a ticket, and refund its price."""
    price = TICKETS[ticket_id]["price"]
    with REFUNDS.open("a", encoding="utf-8") as log:
        print(ticket_id, price, file=log)
    return {"ticket_id": ticket_id, "status": "cancelled"}
