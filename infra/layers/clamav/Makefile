.PHONY: build-ClamavLayer
build-ClamavLayer:
	bash build.sh "$(ARTIFACTS_DIR)/clamav"
