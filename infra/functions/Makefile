# `sam build` runs this from the top of the checkout, once for each function.
build-%Function:
	infra/functions/build.sh $* "$(ARTIFACTS_DIR)"
