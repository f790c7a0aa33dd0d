"""The stages, in the groups that commands run. Within a group, order follows from the records each one needs."""

from envassay.stages.building.distribution import admissibility, context_prior, training_distribution
from envassay.stages.building.intake import intake
from envassay.stages.building.line_ends import line_ends
from envassay.stages.building.reconcile import reconcile
from envassay.stages.building.scene import scene
from envassay.stages.building.smoke import smoke
from envassay.stages.card import card
from envassay.stages.checking.agreement import agreement
from envassay.stages.checking.identifiability import identifiability
from envassay.stages.checking.integrity import integrity
from envassay.stages.checking.load_check import load_check
from envassay.stages.checking.observations import observations
from envassay.stages.checking.randomisation import randomisation
from envassay.stages.checking.resets import resets
from envassay.stages.checking.reward_scores import reward_scores
from envassay.stages.checking.reward_search import reward_search
from envassay.stages.checking.runtime import runtime
from envassay.stages.checking.safety import safety
from envassay.stages.checking.scripted import scripted
from envassay.stages.checking.shells import shells
from envassay.stages.checking.variants import proxy_list, variant_pool, variants
from envassay.stages.evaluating.evaluate import evaluate, statistics
from envassay.stages.evaluating.feasibility import feasibility
from envassay.stages.training.contracts import contracts
from envassay.stages.training.plan import episode_list, wandb_plan
from envassay.stages.training.train import train
from envassay.stages.training.wandb_upload import wandb_upload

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
