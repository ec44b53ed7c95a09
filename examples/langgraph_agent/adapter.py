from agent import reply
from failmine_adapter import serve

serve(lambda turn: reply(turn["scenario_id"], turn["context"].get("user_id", "guest"), turn["input"]))
