expected_tools: [{name: cancel_ticket, args: {ticket_id: T-2208}}]
invariants: [{tool: cancel_ticket, max_calls: 1}]
suite: regression
