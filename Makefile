# Without AUDIO, the commands work on the generated demo corpus.
PYTHON ?= python3
VENV ?= .venv
OUT ?= out
PRESET ?=
FEATURES ?= $(OUT)/features
MODEL ?= $(OUT)/model
EXPORT ?= $(OUT)/export
EXTRAS ?=

BIN := $(VENV)/bin
SED := "$(BIN)/sed-tf"
DEMO := $(OUT)/demo

# $(call flag,NAME,VALUE) is --NAME="VALUE", unless VALUE is empty or FLAGS gives that flag.
FLAG_FILES = $(patsubst --flagfile=%,%,$(filter --flagfile=%,$(FLAGS)))
GIVEN = $(FLAGS) $(if $(FLAG_FILES),$(shell grep -hs '^ *--' $(FLAG_FILES)))
flag = $(if $(2),$(if $(filter --$(1) --$(1)=%,$(GIVEN)),,--$(1)="$(2)"))

ifeq ($(AUDIO),)
ifneq ($(and $(LABELS)$(SPLITS),$(filter features,$(MAKECMDGOALS))),)
$(error LABELS and SPLITS need AUDIO=DIR, the folder of recordings)
endif
override AUDIO := $(DEMO)/audio
override LABELS := $(DEMO)/labels.tsv
override SPLITS := $(DEMO)/splits.tsv
CORPUS := demo-corpus
endif

.PHONY: help install demo demo-corpus features train evaluate detect report export test slim bench
.NOTPARALLEL:

help: ## List the targets and variables
	@grep -E '^[a-z]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 10
	@echo
	@echo 'AUDIO=DIR LABELS=FILE_OR_DIR SPLITS=FILE   your corpus'
	@echo 'PRESET=NAME FLAGS="--name=value ..."       settings; FLAGS go to the target that you name'
	@echo 'OUT=DIR, or FEATURES= MODEL= EXPORT=       where results go'
	@echo 'EXTRAS=cuda                                install for a GPU'

# One stamp for each set of extras, so that `make test` adds to what `make demo` installed.
$(VENV)/installed-%: setup.cfg constraints.txt
	test -x "$(BIN)/uv" || { $(PYTHON) -m venv "$(VENV)" && "$(BIN)/pip" install --quiet uv; }
	"$(BIN)/uv" pip install --quiet --compile-bytecode --python "$(BIN)/python" \
		--constraint constraints.txt --editable ".$(if $(filter base,$*),,[$*])"
	touch "$@"

install: $(VENV)/installed-$(or $(EXTRAS),base) ## Make .venv with the pinned versions

demo: install ## Run the whole job on generated sounds
	@$(MAKE) --no-print-directory features AUDIO= LABELS= SPLITS= FLAGS= $(DEMO_PATHS)
	@$(MAKE) --no-print-directory train FLAGS="$(call flag,max_frames,1500000) $(FLAGS)" $(DEMO_PATHS)
	@$(MAKE) --no-print-directory export report evaluate FLAGS= $(DEMO_PATHS)
	@echo; echo "The first events in a test recording:"
	@$(SED) detect --model="$(DEMO)-model" "$(DEMO)/audio/test_0000.wav" | head -n 11
	@echo; echo "The SavedModel is in $(DEMO)-export"
	@echo "To see and hear the results, open $(DEMO)-report/index.html"
DEMO_PATHS = PRESET= FEATURES="$(DEMO)-features" MODEL="$(DEMO)-model" \
	EXPORT="$(DEMO)-export" REPORT="$(DEMO)-report"

demo-corpus: install
	@test -f "$(DEMO)/splits.tsv" || { \
		"$(BIN)/python" -m data_prep.demo_sounds --out="$(DEMO)-clips" && \
		$(SED) mix --clips="$(DEMO)-clips" --out="$(DEMO)" --minutes=20 --recording_seconds=20 \
			--polyphony=1.3 --noise_db=-42 --min_gap_seconds=0.2; }

features: install $(CORPUS) ## Extract log-mel and label TFRecords
	$(SED) features $(call flag,audio,$(AUDIO)) $(call flag,labels,$(LABELS)) \
		$(call flag,splits,$(SPLITS)) $(call flag,preset,$(PRESET)) \
		$(call flag,out,$(FEATURES)) $(FLAGS)

train: install ## Train a model on the features
	$(SED) train $(call flag,features,$(FEATURES)) $(call flag,preset,$(PRESET)) \
		$(call flag,out,$(MODEL)) $(FLAGS)

evaluate: install ## Score the model on the test split
	$(SED) evaluate $(call flag,model,$(MODEL)) $(call flag,features,$(FEATURES)) $(FLAGS)

detect: install $(CORPUS) ## Write the events in AUDIO to OUT/events.tsv
	$(SED) detect $(call flag,model,$(MODEL)) $(call flag,out,$(OUT)/events.tsv) $(FLAGS) "$(AUDIO)"

report: install ## Write a page to see and hear the results
	$(SED) report $(call flag,model,$(MODEL)) $(call flag,features,$(FEATURES)) \
		$(call flag,out,$(or $(REPORT),$(OUT)/report)) $(FLAGS)

export: install ## Write a SavedModel
	$(SED) export $(call flag,model,$(MODEL)) $(call flag,out,$(EXPORT)) $(FLAGS)

node_modules/.package-lock.json: package-lock.json
	npm ci --silent --no-audit --no-fund

test: $(VENV)/installed-dev node_modules/.package-lock.json ## Run lint, types and tests
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	node_modules/.bin/eslint sed_tf
	"$(BIN)/lint-imports"
	"$(BIN)/mypy"
	"$(BIN)/pytest" --numprocesses=2 --dist=loadfile --no-loadscope-reorder $(FLAGS)

slim: $(VENV)/installed-dev ## Make the slim install in .venv-slim, and test it
	rm -rf .venv-slim build
	$(PYTHON) -m venv .venv-slim
	.venv-slim/bin/pip install --quiet --constraint constraints.txt ./slim
	SLIM_VENV=.venv-slim "$(BIN)/pytest" tests/test_slim.py

bench: $(VENV)/installed-bench ## Time each job beside its peer
	"$(BIN)/python" -m experiments.bench $(FLAGS)
