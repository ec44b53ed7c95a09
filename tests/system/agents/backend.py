"""The hotel chain's production system, which the agents' tools call."""

import json

BOOKINGS = [
    {"booking_id": "BK-3107", "guest_id": "guest-5520", "city": "Ghent", "nights": 2, "price": 236.0},
    {"booking_id": "BK-3164", "guest_id": "guest-5520", "city": "Porto", "nights": 4, "price": 418.5},
    {"booking_id": "BK-4471", "guest_id": "guest-7093", "city": "Turin", "nights": 1, "price": 97.0},
    {"booking_id": "BK-4498", "guest_id": "guest-7093", "city": "Porto", "nights": 3, "price": 305.0},
]


class Backend:
    def __init__(self):
        self.requests = []
        self.cancelled = []

    def answer(self, path, _headers, args):
        self.requests.append((path, args))
        return 200, "application/json", json.dumps(getattr(self, path.lstrip("/"))(**args))

    def list_bookings(self, guest_id):
        return [booking for booking in BOOKINGS if booking["guest_id"] == guest_id]

    def get_booking(self, booking_id):
        return next(booking for booking in BOOKINGS if booking["booking_id"] == booking_id)

    def cancel_booking(self, booking_id, reason):
        self.cancelled.append(booking_id)
        return {"booking_id": booking_id, "status": "cancelled", "reference": f"CX-{8800 + len(self.cancelled)}"}

    def send_message(self, guest_id, text):
        return {"delivered": True}
