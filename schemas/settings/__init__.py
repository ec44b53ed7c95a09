"""Settings: flags first, then `FAILMINE_*` variables, then `failmine.toml`."""

from platformdirs import user_data_path
from pydantic import Field

from schemas.settings.collector import (
    AccessSettings,
    FeedbackSettings,
    NormalizeSettings,
    ReceiverSettings,
    RetentionSettings,
    ScrubSettings,
    StorageSettings,
    WorkerSettings,
)
from schemas.settings.miner import (
    ExportSettings,
    GateSettings,
    JudgeSettings,
    MiningSettings,
    RedactionSettings,
    ScheduleSettings,
    WebSettings,
)
from schemas.settings.section import Location, Section


class Settings(Section):
    data: Location = Field(default_factory=lambda: user_data_path("failmine", appauthor=False))
    """The data folder."""
    storage: StorageSettings = StorageSettings()
    receiver: ReceiverSettings = ReceiverSettings()
    access: AccessSettings = AccessSettings()
    worker: WorkerSettings = WorkerSettings()
    normalize: NormalizeSettings = NormalizeSettings()
    feedback: FeedbackSettings = FeedbackSettings()
    retention: RetentionSettings = RetentionSettings()
    scrub: ScrubSettings = ScrubSettings()
    mining: MiningSettings = MiningSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    export: ExportSettings = ExportSettings()
    redaction: RedactionSettings = RedactionSettings()
    gate: GateSettings = GateSettings()
    judge: JudgeSettings = JudgeSettings()
    web: WebSettings = WebSettings()
