"""Every kind that a runs file can name. A kind is its class's name, in lower case with hyphens."""

from erisk_runs.support.libraries import EXTRAS, NEURAL, TORCH, TRANSFORMERS, UNED, Kind

STAGES = {
    "tokens": Kind("erisk_runs.methods.tokens:Tokens"),
    "words": Kind("erisk_runs.methods.words:Words"),
    "evidence": Kind("erisk_runs.methods.evidence:Evidence"),
    "history": Kind("erisk_runs.methods.history:History"),
    "meaning": Kind("erisk_runs.methods.linear:Meaning"),
    "profile": Kind("erisk_runs.methods.profile:Profile"),
    "learner": Kind("erisk_runs.own.learner:Learner"),
    "stack": Kind("erisk_runs.own.learner:Stack"),
    "mean": Kind("erisk_runs.methods.ensembles:Mean"),
    "votes": Kind("erisk_runs.methods.ensembles:Votes"),
    "filter": Kind("erisk_runs.methods.filter:Filter"),
    "history-svm": Kind("erisk_runs.methods.baselines:HistorySvm"),
    "ss3": Kind("erisk_runs.methods.baselines:Ss3", EXTRAS["ss3"]),
    "transformer": Kind("erisk_runs.methods.transformer.encoder:Transformer", NEURAL),
    "reader": Kind("erisk_runs.methods.transformer.reader:Reader", NEURAL),
    "symptoms": Kind("erisk_runs.methods.symptoms:Symptoms", NEURAL),
    "likeness": Kind("erisk_runs.methods.zero_shot:Likeness", NEURAL),
    "zero-shot": Kind("erisk_runs.methods.zero_shot:ZeroShot", TRANSFORMERS),
    "classify": Kind("erisk_runs.methods.classify:Classify", TORCH),
    "history-rnn": Kind("erisk_runs.methods.history_rnn:HistoryRnn", TORCH),
    "dan": Kind("erisk_runs.methods.uned.dan:Dan", NEURAL),
    "exemplars": Kind("erisk_runs.methods.uned.exemplars:Exemplars", TORCH),
    "neighbours": Kind("erisk_runs.methods.uned.neighbours:Neighbours", UNED),
    "subprocess": Kind("erisk_runs.own.subprocess:Subprocess"),
    "llm": Kind("erisk_runs.own.llm:Llm"),
    "hugging-face": Kind("erisk_runs.own.hugging_face:HuggingFace", TRANSFORMERS),
}

POLICIES = {
    "threshold": Kind("erisk_runs.policies:Threshold"),
    "window": Kind("erisk_runs.policies:Window"),
    "vote": Kind("erisk_runs.policies:Vote"),
    "count": Kind("erisk_runs.policies:Count"),
    "consecutive": Kind("erisk_runs.policies:Consecutive"),
    "average": Kind("erisk_runs.policies:Average"),
    "accumulate": Kind("erisk_runs.policies:Accumulate"),
    "falling": Kind("erisk_runs.policies:Falling"),
    "standing": Kind("erisk_runs.policies:Standing"),
    "relative": Kind("erisk_runs.policies:Relative"),
}
