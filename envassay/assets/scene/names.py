"""Names inside a built scene. The robot's own names carry a prefix, so they cannot collide with these."""

ROBOT = "robot/"
OBJECT = "object"
TABLE = "table"
TOOL = "tool:"
TOOL_SITE = ROBOT + TOOL
GRIPPER = "gripper"
PENETRATION = "penetration"
CAMERA = "camera:"
CAMERA_SITE = ROBOT + CAMERA
CAMERA_RANGE = "camera range"
MONITORED = "monitored"
"""The first of the sensors that the safety monitors read, which follow each other."""
BASE_JOINTS = ("x", "y", "yaw")


def contact_sensor(body: str, other: str) -> str:
    return f"touch:{other}:{body}"
