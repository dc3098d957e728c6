from cramed_prob.cli import main

main()
