hexane_test(engine
  SOURCES drafting_test.cpp engine_test.cpp fake_stage.cpp loading_test.cpp sequence_test.cpp stage_test.cpp step_test.cpp
  USES hexane_engine)
hexane_test_tool(session_tool SOURCES session_tool.cpp USES hexane::runtime)
hexane_test_tool(draft_tool SOURCES draft_tool.cpp USES hexane_engine)
hexane_test_tool(tree_tool SOURCES tree_tool.cpp USES hexane_engine)
