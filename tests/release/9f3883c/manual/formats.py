import json
import safetensors
import agents

agents.CountBonus(per="state").save("bonus.safetensors")
with safetensors.safe_open("bonus.safetensors", "numpy") as file:
    header, tree = map(json.loads, file.metadata()["explore-gym"].splitlines())
print(header["kind"], header["version"], tree["class"], tree["settings"])
