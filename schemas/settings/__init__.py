"""Settings: flags first, then `FAILMINE_*` variables, then `failmine.toml`."""

from platformdirs import user_data_path
from pydantic import Field

from schemas.settings import collector, miner
from schemas.settings.run import RunSettings
from schemas.settings.section import Location, Section


class Settings(Section):
    data: Location = Field(default_factory=lambda: user_data_path("failmine", appauthor=False))
    """The data folder."""
    storage: collector.StorageSettings = collector.StorageSettings()
    receiver: collector.ReceiverSettings = collector.ReceiverSettings()
    access: collector.AccessSettings = collector.AccessSettings()
    worker: collector.WorkerSettings = collector.WorkerSettings()
    normalize: collector.NormalizeSettings = collector.NormalizeSettings()
    feedback: collector.FeedbackSettings = collector.FeedbackSettings()
    retention: collector.RetentionSettings = collector.RetentionSettings()
    scrub: collector.ScrubSettings = collector.ScrubSettings()
    mining: miner.MiningSettings = miner.MiningSettings()
    schedule: miner.ScheduleSettings = miner.ScheduleSettings()
    export: miner.ExportSettings = miner.ExportSettings()
    redaction: miner.RedactionSettings = miner.RedactionSettings()
    run: RunSettings = RunSettings()
    gate: miner.GateSettings = miner.GateSettings()
    judge: miner.JudgeSettings = miner.JudgeSettings()
    web: miner.WebSettings = miner.WebSettings()
