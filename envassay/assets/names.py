"""Names inside a built scene. The robot's own names carry a prefix, so they cannot collide with these."""

ROBOT = "robot/"
OBJECT = "object"
TABLE = "table"
TOOL = "tool:"
TOOL_SITE = ROBOT + TOOL
GRIPPER = "gripper"
PENETRATION = "penetration"


def contact_sensor(body: str, other: str) -> str:
    return f"touch:{other}:{body}"
