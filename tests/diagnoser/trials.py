"""The diagnoser on a pretrained model. It downloads distilgpt2, so it is run by name:

pytest tests/diagnoser/trials.py
"""

import contextlib
import linecache

import peft
import torch
import transformers

import whygrad

MODEL = "distilbert/distilgpt2"
TEXT = "A leaf keeps its gradient, and an intermediate passes it on."


def fine_tune(folder, merge=False):
    transformers.set_seed(0)
    tokens = transformers.AutoTokenizer.from_pretrained(MODEL)(TEXT)["input_ids"]
    base = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["c_attn"], fan_in_fan_out=True)
    model = peft.get_peft_model(base, config)
    if merge:
        model = model.merge_and_unload()
    arguments = transformers.TrainingArguments(
        folder, max_steps=12, learning_rate=1e-3, use_cpu=True, report_to=[], save_strategy="no"
    )
    data = [{"input_ids": tokens, "labels": tokens}] * 4
    transformers.Trainer(model, arguments, train_dataset=data).train()
    return [p for p in model.parameters() if p.requires_grad]


def test_a_healthy_run_is_left_alone(tmp_path):
    plain = fine_tune(tmp_path)
    with whygrad.watch() as report:
        watched = fine_tune(tmp_path)
    assert report.findings == report.notes == [] and "12 updates" in report.checked
    assert all(p.any() for p in watched) and all(map(torch.equal, plain, watched))


def test_a_merged_adapter_is_found(tmp_path):
    with contextlib.suppress(RuntimeError), whygrad.watch() as report:
        fine_tune(tmp_path, merge=True)
    finding = report.findings[0]
    assert finding.cause == "nothing-trainable"
    assert "get_peft_model" in linecache.getline(finding.file, finding.line)
