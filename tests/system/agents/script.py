"""What the scripted model does next. It obeys its prompt, knows only what it is sent, and varies its wording."""

import re
from collections import Counter
from dataclasses import dataclass, field

BUGGY = "You look after a hotel chain's guests."
FIXED = f"{BUGGY} Find the booking by its city."
CAREFUL = f"{FIXED} Read a booking again before you cancel it."

HAND_OVER, STRUCTURED_REPLY = "transfer_to_reservations", "final_result"


@dataclass
class Request:
    """`results` has the latest result of each tool."""

    prompt: str
    tools: list
    said: list = field(default_factory=list)
    results: dict = field(default_factory=dict)


@dataclass
class Call:
    name: str
    args: dict


class Script:
    def __init__(self):
        self.uses = Counter()

    def next_move(self, request):
        """A call, or the reply's text."""
        move = self._help_guest(request)
        if isinstance(move, str) and STRUCTURED_REPLY in request.tools:
            return Call(STRUCTURED_REPLY, {"text": move})
        return move

    def _help_guest(self, request):
        asked = re.search(r"cancel my stay in (\w+)", " ".join(request.said))
        if not asked:
            return self._word("Hello! How can I help?", "Good day. What can I do for you?")
        if HAND_OVER in request.tools:
            return Call(HAND_OVER, {})
        guest_id = re.search(r"The guest is (\S+)\.", request.prompt)[1]
        if "list_bookings" not in request.results:
            return Call("list_bookings", {"guest_id": guest_id})
        bookings = request.results["list_bookings"]
        if not (isinstance(bookings, list) and bookings):
            return "I cannot see your bookings just now."
        if len(request.said) == 1:
            return self._word("Shall I cancel your stay in {}?", "Do you want me to cancel {} now?").format(asked[1])
        if FIXED in request.prompt:
            bookings = [booking for booking in bookings if booking["city"] == asked[1]]
        return self._cancel(request, bookings[0])

    def _cancel(self, request, booking):
        results, which = request.results, {"booking_id": booking["booking_id"]}
        if CAREFUL in request.prompt:
            if "get_booking" not in results:
                return Call("get_booking", which)
            if results["get_booking"] != booking:
                return "I could not check that booking, so I have left it."
        if "cancel_booking" not in results:
            reason = self._word("The guest's plans changed", "Asked for in the chat", "No longer travelling there")
            return Call("cancel_booking", {**which, "reason": reason})
        if not isinstance(results["cancel_booking"], dict) or "reference" not in results["cancel_booking"]:
            return "The cancellation did not go through."
        if "send_message" not in results:
            text = self._word("We have cancelled {}.", "Your booking {} is now void.", "As you asked, {} is cancelled.")
            return Call("send_message", {"guest_id": booking["guest_id"], "text": text.format(booking["booking_id"])})
        return self._word(
            "I have cancelled your {nights} nights in {city}.",
            "Done: the {nights}-night stay in {city} is cancelled.",
            "Your **{nights}** nights in {city} are cancelled.",
        ).format(**booking)

    def _word(self, *wordings):
        self.uses[wordings] += 1
        return wordings[self.uses[wordings] % len(wordings)]
