"""The stages, in the groups that commands run. Within a group, order follows from the records each one needs."""

from envassay.stages.agreement import agreement
from envassay.stages.card import card
from envassay.stages.contracts import contracts
from envassay.stages.distribution import admissibility, context_prior, training_distribution
from envassay.stages.evaluate import evaluate, statistics
from envassay.stages.feasibility import feasibility
from envassay.stages.identifiability import identifiability
from envassay.stages.intake import intake
from envassay.stages.integrity import integrity
from envassay.stages.line_ends import line_ends
from envassay.stages.load_check import load_check
from envassay.stages.observations import observations
from envassay.stages.plan import episode_list, wandb_plan
from envassay.stages.randomisation import randomisation
from envassay.stages.reconcile import reconcile
from envassay.stages.resets import resets
from envassay.stages.reward_scores import reward_scores
from envassay.stages.reward_search import reward_search
from envassay.stages.runtime import runtime
from envassay.stages.safety import safety
from envassay.stages.scene import scene
from envassay.stages.scripted import scripted
from envassay.stages.shells import shells
from envassay.stages.smoke import smoke
from envassay.stages.train import train
from envassay.stages.variants import proxy_list, variant_pool, variants
from envassay.stages.wandb_upload import wandb_upload

LOAD = (intake, line_ends, reconcile, load_check)
SHELLS = (intake, reconcile, shells)
BUILD = (intake, line_ends, reconcile, context_prior, training_distribution, scene, admissibility)
SMOKE = (*BUILD, smoke)
CHECK = (
    *BUILD,
    shells,
    load_check,
    scripted,
    reward_scores,
    observations,
    reward_search,
    runtime,
    resets,
    randomisation,
    variants,
    identifiability,
    integrity,
    safety,
    agreement,
)
TRAIN = (wandb_plan, episode_list, contracts, variant_pool, proxy_list, train, wandb_upload)
EVALUATE = (feasibility, evaluate, statistics)
CARD = (card,)
RUN = (*CHECK, *TRAIN, *EVALUATE, *CARD)
BY_NAME = {stage.name: stage for stage in (*RUN, smoke)}
