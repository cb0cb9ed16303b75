import benchmarks

experiment = {"envs": ["MonMDP/Loop-Ask-v0"], "agents": ["directed"], "seeds": 3, "steps": 2_000}
sweep = benchmarks.run_experiment(experiment, "results/loop", jobs=1)  # agents=[MyClass] adds yours
rows = benchmarks.load_results("results/loop")  # ready for pandas.DataFrame
print(sweep.failures, rows[0]["steps_to_solve"], benchmarks.write_report("results/loop"))
