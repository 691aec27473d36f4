# tactum ioc examples/epics/st.cmd
epicsEnvSet("SITE", "demo:")
dbLoadTemplate("tanks.substitutions", "SITE=$(SITE)")
iocInit
dbpf("$(SITE)west:setpoint", "60")
