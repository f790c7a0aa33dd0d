"""Every planted fault."""

from tests.faults.distribution_faults import DISTRIBUTION_FAULTS
from tests.faults.entity_faults import ENTITY_FAULTS
from tests.faults.environment_faults import ENVIRONMENT_FAULTS
from tests.faults.evidence_faults import EVIDENCE_FAULTS
from tests.faults.legged_faults import LEGGED_FAULTS
from tests.faults.result_faults import RESULT_FAULTS
from tests.faults.reward_faults import BEHAVIOUR_FAULTS, REWARD_FAULTS
from tests.faults.safety_faults import SAFETY_FAULTS
from tests.faults.shell_faults import SHELL_FAULTS

FAULTS = [*REWARD_FAULTS, *BEHAVIOUR_FAULTS, *SAFETY_FAULTS, *ENVIRONMENT_FAULTS, *EVIDENCE_FAULTS, *SHELL_FAULTS]
FAULTS += DISTRIBUTION_FAULTS
FAULTS += RESULT_FAULTS
FAULTS += LEGGED_FAULTS
FAULTS += ENTITY_FAULTS
